"""Kafka as Corewatch uses it: the connection, the topics, reading, writing and decoding.

aiokafka provides the sockets, the logins, the requests and the record format. Its consumer and
producer are not used for the data. They wait on a frozen broker long after the cluster has dropped
it, take a client for each transactional id, hide lost offsets, and stop for good at a header that
is not UTF-8. `cluster` routes the requests instead, for `reading`, `writing` and `transactions`.
"""

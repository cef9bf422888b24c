"""A live OPC UA server as a source of snapshots. It needs the opcua extra."""

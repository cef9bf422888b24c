"""The programs that a worker is compared with. Each reads snapshots, and answers each one."""

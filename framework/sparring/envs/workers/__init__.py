"""Steps the copies of an env in other processes.

Start with `sharding`, which the adapters call. In the trainer, `pool` is the `Env`, and `process`
starts and watches one worker. In each worker, `serving` answers the requests, and `server` plays a
shard of the copies. Requests and replies pass through a pipe, in the forms of `messages`, and
arrays through `shared_memory`. `pickling` sends a worker what it needs to build its shard.
"""

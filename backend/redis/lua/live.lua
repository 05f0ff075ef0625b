local ttl = session and redis.call('PTTL', session)
if ttl and ttl <= 0 then return {} end

-- Answers the next cursor, then the keys.
local page = redis.call('SCAN', ARGV[1], 'MATCH', 'simba:*', 'COUNT', '1000')
table.insert(page[2], 1, page[1])
return page[2]

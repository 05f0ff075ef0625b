-- Shared: filler is a member of a session's index of leases that stands for none. It keeps the index, and so its TTL, from
-- one lock to the next. Being longer than 64 bytes, it also makes Redis keep the index as a skip list: in the packed
-- form of a small set, each ZADD and ZREM goes through all members.
local filler = '-----------------------------------------------------------------'

-- Begins a grant on one server: tests the session, and that the store is as the client last found it.
-- KEYS: the leases; the session; its index of leases; the marker.
-- ARGV: the session's id; its lease in milliseconds; the marker's wait-until; the line of INFO with the server's
--   replication id, or empty if it hides that; its count of evicted keys, or * for any.
-- Reply: an empty array if the session is over, or ? if the client must read the marker again. Otherwise the script
--   goes on.
local call, pcall, find = redis.call, redis.pcall, string.find
local id, lease, count = ARGV[1], ARGV[2], #KEYS - 3
local index, ttl = KEYS[count + 2], call('PTTL', KEYS[count + 1])
if ttl <= 0 then return {} end
if pcall('HGET', KEYS[count + 3], 'wait-until') ~= ARGV[3] then return '?' end
if ARGV[4] ~= '' then
  local replication = pcall('INFO', 'replication')
  if replication.err or not find(replication, ARGV[4], 1, true) then return '?' end
end

-- For names without a record: one that is missing may have been evicted from under its holder.
local function refuseNew()
  if ARGV[5] == '*' then return nil end
  local stats = pcall('INFO', 'stats')
  if stats.err then return '?' end
  local _, colon = find(stats, '\nevicted_keys:', 1, true)
  return colon and string.match(stats, '^%d+', colon + 1) ~= ARGV[5] and '?'
end

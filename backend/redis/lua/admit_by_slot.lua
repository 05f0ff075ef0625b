-- Begins a grant when calls are routed by slot: tests that this server is as the client last found it. The session
-- and the marker may be on other servers, so the client has just tested them.
-- KEYS: one lease.
-- ARGV: the session's id; its lease in milliseconds; " REPLICATION-ID/FLUSHES/EVICTED-KEYS/RUN-ID" for each server that
--   the client has verified, which is empty if the servers hide that. EVICTED-KEYS is * for any number.
-- Reply: ?REPLICATION-ID if the client must read the marker again. Otherwise the script goes on.
-- Prepended: info.lua (info, field, flushes).
local call, pcall, find = redis.call, redis.pcall, string.find
local id, lease, count, index, ttl = ARGV[1], ARGV[2], 1, nil, nil
local verified = ARGV[3]
local replication = verified ~= '' and field(info('replication'), 'master_replid')
if replication and not find(verified, ' ' .. replication .. '/', 1, true) then return '?' .. replication end

-- For names without a record: one that is missing may have been flushed or evicted from under its holder.
local function refuseNew()
  if not replication then return nil end
  local wanted = ' ' .. replication .. '/' .. flushes() .. '/'
  if find(verified, wanted .. '*/', 1, true) then return nil end
  local evicted = field(info('stats'), 'evicted_keys')
  return not find(verified, wanted .. (evicted == '' and '0' or evicted) .. '/', 1, true) and '?' .. replication
end

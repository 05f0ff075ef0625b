-- A session's call on its leases or groups. On one server the session's key and its index follow them in KEYS.
-- Routed by slot, a call has one key, and the session and the index get calls of their own.
local id, lease, count = ARGV[1], ARGV[2], #KEYS
local session, index
if count > 1 then
  count = count - 2
  session, index = KEYS[count + 1], KEYS[count + 2]
end
local answers = {}

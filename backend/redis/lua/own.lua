-- Shared: names the arguments of a session's call on its leases or groups, which are KEYS[1] to KEYS[count]. On one
-- server the session's key and its index follow them. Routed by slot, a call has one key, and session and index are
-- nil.
local id, lease, count = ARGV[1], ARGV[2], #KEYS
local session, index
if count > 1 then
  count = count - 2
  session, index = KEYS[count + 1], KEYS[count + 2]
end
local answers = {''}

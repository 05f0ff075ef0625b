-- Shared: says whether a lease, given its fields session, token and expires, was free at the time ARGV[1] and has a
-- token from ARGV[2] to ARGV[3]. Both bounds are below 2^53, so Lua's numbers compare them exactly.
local function stale(holder, token, expires)
  if not token or not string.find(token, '^[1-9]%d*$') then return false end
  if token + 0 < ARGV[2] + 0 or token + 0 > ARGV[3] + 0 then return false end
  return not holder or holder == '' or expires and string.find(expires, '^%d+$') and expires + 0 <= ARGV[1] + 0
end

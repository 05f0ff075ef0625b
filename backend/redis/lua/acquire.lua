-- Acquires leases for a session. The prepended files test the session and the store, and grant the free names. This one
-- answers the rest: names that are held, expired or damaged, that have tickets, or whose last token is ahead of the clock.
-- KEYS and ARGV: as in admit_together.lua on one server, and as in admit_by_slot.lua when routed by slot.
-- Reply: for each lease, TOKEN for a grant; +TOKEN for a takeover from a holder whose time ran out; =TOKEN if the
--   session holds it already; @TOKEN REMAINING SESSION if another does; #REMAINING if it is kept for a ticket; or !REASON
--   for a damaged record.
-- Prepended: admit_together.lua, or info.lua and admit_by_slot.lua (call, id, count, index, ttl); clock.lua;
--   filler.lua; grant_free.lua (answers); decimal.lua (remaining); record.lua (read, held); grant.lua (grant,
--   grantAgain); queue.lua (openQueue, firstPage, save).
local function acquire(key)
  local holder, token, expires = read(key)
  if holder == nil then return '!' .. token end
  if holder == id then return grantAgain(key, token, expires) end
  if holder then return held(holder, token, expires) end
  local queue = openQueue(key, holder, token)
  local front = firstPage(queue)
  if queue.damage then return queue.damage end
  save(queue)
  return front and '#' .. remaining(front.earliest) or grant(key, token)
end

for i = 1, count do answers[i] = answers[i] or acquire(KEYS[i]) end
if index then call('PEXPIRE', index, ttl) end
return answers

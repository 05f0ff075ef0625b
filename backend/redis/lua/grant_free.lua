-- The middle of acquire.lua. Grants the names that are new, or released with a token that is behind the clock and
-- without tickets. That is nearly every call, so it runs before the functions for the other cases are defined: defining
-- them costs as much as a grant.
-- KEYS and ARGV: as in admit_together.lua or admit_by_slot.lua.
-- Reply: the tokens if it granted every name, or what refuseNew returns. Otherwise the script goes on, and answers[i]
--   is false for each name that is left.
-- Prepended: admit_together.lua or admit_by_slot.lua (call, pcall, find, id, count, index, ttl, refuseNew); clock.lua;
--   filler.lua.
-- A table that begins with room for one name need not grow for it.
local answers, new = {false}, false
for i = 1, count do
  local key = KEYS[i]
  local fields = pcall('HMGET', key, 'session', 'token', 'queue')
  local token, free = fields[2], false
  if fields[1] == '' and token and (fields[3] or '') == '' then
    free = (#token < #clock or #token == #clock and token < clock) and find(token, '^[1-9]%d*$')
  elseif token == false then
    free = call('EXISTS', key) == 0
    new = new or free
  end
  answers[i] = free and clock or false
end
-- refuseNew runs INFO, which is slow, so only a name without a record pays for it.
local refusal = new and refuseNew()
if refusal then return refusal end
local entries, size = {'', ''}, 0
for i = 1, count do
  if answers[i] then
    local key = KEYS[i]
    call('HSET', key, 'session', id, 'token', clock, 'expires', deadline)
    entries[size + 1], entries[size + 2], size = attempt, key, size + 2
  end
end
-- If the filler had to be added, the index may be new.
if index and size > 0 and 2 * call('ZADD', index, 'NX', 'inf', filler, unpack(entries)) > size then
  call('PEXPIRE', index, format('%d', ttl))
end
if size == 2 * count then return count == 1 and clock or answers end

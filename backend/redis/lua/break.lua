-- Breaks a lease or a share: takes it from its holder, if the token matches.
-- KEYS: the lease.
-- ARGV: the token; empty to free the name, or else a prefix. The name then passes to a placeholder, whose id is that
--   prefix and the holder's id. A share is only marked as revoked.
-- Reply: an empty string if that token is not held; the placeholder's id; 1 if the name was freed, or a share removed
--   or revoked; or !REASON for a damaged record.
-- Prepended: now.lua; decimal.lua; record.lua (read); free.lua (free); queue.lua; tickets.lua; wake.lua (handOn);
--   remove.lua (remove).
local key, placeholder = KEYS[1], ARGV[2]
local holder, token, expires = read(key)
if holder == nil then return {'!' .. token} end

if holder == sharedHolder then
  local queue, share = openQueue(key, holder, token, expires), nil
  firstPage(queue, function(page)
    for _, ticket in ipairs(page.shares > 0 and ticketsOf(queue, page) or {}) do
      if ticket.token == ARGV[1] and ticket.token ~= '0' then share = ticket end
    end
    return share
  end)
  if share and placeholder ~= '' then
    share.revoked = '1'
    revise(share.page)
    save(queue)
  elseif share then
    remove(queue, {share})
  end
  return {queue.damage or share and '1' or ''}
end

if not holder or token ~= ARGV[1] then return {''} end
redis.call('HSET', key, 'lost', token)
if placeholder == '' then
  free(key)
  handOn(key)
  return {'1'}
end
if string.sub(holder, 1, #placeholder) == placeholder then return {holder} end
redis.call('HSET', key, 'session', placeholder .. holder)
return {placeholder .. holder}

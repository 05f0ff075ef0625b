-- Releases a session's leases, and frees those that a placeholder keeps for it after a break.
-- KEYS: the leases; then, unless routed by slot, the session and its index of leases.
-- ARGV: the session's id; its lease in milliseconds, which is not used; then each lease's token, or * for any.
-- Reply: for each lease, the number of waiters that were told; = if the session holds it under another token; ? if
--   there is no record; or else an empty string. If the session had lost the lease, a space and the name's last token
--   follow. If a name that was freed has tickets, the script goes on in release_queued.lua.
-- Prepended: own.lua (id, count, index, answers); free.lua (free).
local gone, size, queued = {''}, 0, nil
for i = 1, count do
  local key, token = KEYS[i], ARGV[2 + i]
  local fields = redis.pcall('HMGET', key, 'session', 'token', 'queue')
  local holder, last = fields[1], fields[2]
  local current = last == token or token == '*'
  local answer
  if current and holder == id then
    answer = free(key)
  elseif current and holder == 'reserved:' .. id then
    answer = free(key) .. ' ' .. (last or '')
  elseif fields.err then
    answer = ''
  else
    answer = holder == id and '=' or last and '' or '?'
    -- The session does not hold this token. Either it lost the lease, or this call repeats a release that worked.
    -- Three signs show a loss: a break or a takeover wrote this token into the field "lost"; the stored token is
    -- lower, so the store forgot the grant; or the index still has the entry, which a release would have removed.
    -- The entry counts only if it is no newer than the token, as it may belong to a later term of the same name.
    local noted = redis.call('HGET', key, 'lost')
    local lost = noted == token or last and (#last < #token or #last == #token and last < token)
    if not lost and index and holder ~= id and (tonumber(noted) or 0) < (tonumber(token) or 0) then
      lost = (tonumber(redis.call('ZSCORE', index, key)) or math.huge) * 1000 <= tonumber(token)
    end
    if lost then answer = answer .. ' ' .. (last or '0') end
  end
  answers[i] = answer
  if (fields[3] or '') ~= '' and current and (holder == id or holder == 'reserved:' .. id) then
    queued = queued or {}
    queued[#queued + 1] = key
  end
  if current or holder ~= id then gone[size + 1], size = key, size + 1 end
end
if index and size > 0 then redis.call('ZREM', index, unpack(gone)) end
if not queued then return count == 1 and answers[1] or answers end

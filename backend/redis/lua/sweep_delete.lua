-- Deletes each lease record that is stale and holds nothing else, such as state or a live ticket.
-- KEYS: the leases.
-- ARGV: the time in milliseconds; the lowest and the highest token to delete.
-- Reply: for each lease, 1 if it was deleted, or else an empty string.
-- Prepended: stale.lua (stale); now.lua (now); decimal.lua; queue.lua (openQueue, firstPage).
-- The time and the tokens may come from another server, whose clock is ahead of the one that these leases go by.
ARGV[1], ARGV[3] = math.min(ARGV[1], now), math.min(ARGV[3], now * 1000 - 1)
local disposable = {session = true, token = true, expires = true, lost = true, queue = true, lapsed = true}
local answers = {}
for i, key in ipairs(KEYS) do
  local found, record, bare = redis.pcall('HGETALL', key), {}, true
  for j = 1, #found, 2 do
    record[found[j]], bare = found[j + 1], bare and (disposable[found[j]] or string.find(found[j], '^queue:'))
  end
  if bare and record.queue then
    local queue = openQueue(key, false)
    bare = not firstPage(queue) and not queue.damage
  end
  answers[i] = ''
  if bare and stale(record.session, record.token, record.expires) then
    redis.call('DEL', key)
    answers[i] = '1'
  end
end
return answers

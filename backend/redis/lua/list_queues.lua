-- Ends holders.lua if the queues are asked for.
-- KEYS and ARGV: as in holders.lua.
-- Reply: for each lease, a line "SESSION ID KIND AGE REMAINING TOKEN REVOKED" for each live ticket; a semicolon; and
--   the answer of holders.lua.
-- Prepended: holders.lua (answers); queue.lua.
for i, key in ipairs(KEYS) do
  local holder, last, expires = read(key)
  local lines = {}
  if holder ~= nil then
    local queue = openQueue(key, holder, last, expires)
    firstPage(queue, function(page)
      for _, t in ipairs(ticketsOf(queue, page)) do
        local age = decimal(math.max(now - t.added, 0))
        lines[#lines + 1] = table.concat({t.label, t.kind, age, remaining(t.expires + 0), t.token, t.revoked}, ' ') .. '\n'
      end
    end)
    if queue.damage then answers[i], lines = queue.damage, {} end
  end
  answers[i] = table.concat(lines) .. ';' .. answers[i]
end
return answers

-- Removes a session's tickets, waiting or granted.
-- KEYS: the leases; then, unless routed by slot, the session and its index of leases.
-- ARGV: the session's id; its lease in milliseconds, which is not used; then for each lease the IDs, a line each.
-- Reply: for each lease, the IDs of the shares that had been revoked, each followed by a space.
-- Prepended: own.lua (id, count, answers); free.lua; now.lua; decimal.lua; record.lua (read); queue.lua (openQueue);
--   tickets.lua (findTickets); wake.lua; remove.lua (remove).
for i = 1, count do
  local holder, last, expires = read(KEYS[i])
  answers[i] = ''
  if holder ~= nil then
    local queue = openQueue(KEYS[i], holder, last, expires)
    local found = findTickets(queue, id, ARGV[2 + i])
    for ticketID, ticket in pairs(found) do
      if ticket.revoked == '1' then answers[i] = answers[i] .. ticketID .. ' ' end
    end
    remove(queue, found)
  end
end
return answers

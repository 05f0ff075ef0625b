-- Renews a session's tickets, and the leases that stand for its shares.
-- KEYS: the leases; then, unless routed by slot, the session and its index of leases.
-- ARGV: the session's id; its lease in milliseconds; then for each lease the IDs, a line each.
-- Reply: for each lease, its last token and then a line "ID TOKEN REVOKED" for each ticket that is live; or an empty
--   string for a damaged record. An empty array if the session is over.
-- Prepended: own.lua (id, lease, count, answers); live.lua; now.lua (now); decimal.lua; record.lua (read); queue.lua;
--   tickets.lua (findTickets, extendTicket).
for i = 1, count do
  local holder, last, expires = read(KEYS[i])
  answers[i] = ''
  if holder ~= nil then
    local queue, lines, pages = openQueue(KEYS[i], holder, last, expires), {last}, {}
    for ticketID, ticket in pairs(findTickets(queue, id, ARGV[2 + i])) do
      extendTicket(queue, ticket, now + lease)
      lines[#lines + 1], pages[ticket.page] = ticketID .. ' ' .. ticket.token .. ' ' .. ticket.revoked, true
    end
    for page in pairs(pages) do revise(page) end
    save(queue)
    if not queue.damage then answers[i] = table.concat(lines, '\n') end
  end
end
return answers

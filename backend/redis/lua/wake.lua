-- Shared: tells the sessions whose turn it is. Each gets "KEY ID..." on the channel that is named like its key. Uses
-- queue.lua and tickets.lua.
local function tell(session, key, ticketIDs)
  redis.pcall('PUBLISH', 'simba:session:{' .. session .. '}', key .. ' ' .. ticketIDs)
end

-- If evenIfEarly is set, the first ticket that waits is told in any case.
local function wake(queue, evenIfEarly)
  local before, sessions, messages = 0, {}, {}
  firstPage(queue, function(page)
    if page.shares == page.size then
      before = before + page.size
      return false
    end
    for _, ticket in ipairs(ticketsOf(queue, page)) do
      if ticket.token == '0' then
        local turn = isTurn(queue, ticket, before, false)
        if turn or evenIfEarly then
          local session, ticketID = string.match(ticket.label, '(%w+) (%d+)')
          if not messages[session] then sessions[#sessions + 1], messages[session] = session, {} end
          table.insert(messages[session], ticketID)
        end
        if not turn or ticket.kind == 'x' then return true end
        evenIfEarly = false
      end
      before = before + 1
    end
  end)
  for _, session in ipairs(sessions) do tell(session, queue.key, table.concat(messages[session], ' ')) end
end

-- Follows the freeing of a lease.
local function handOn(key)
  local queue = openQueue(key, false)
  local page = firstPage(queue)
  -- As a rule an exclusive ticket is next, and then the page need not be parsed.
  local session, ticketID = string.match(page and not page.changed and page.text or '', '^[%d ]+\n(%w+) (%d+) x ')
  if session then tell(session, key, ticketID) else wake(queue) end
  save(queue)
end

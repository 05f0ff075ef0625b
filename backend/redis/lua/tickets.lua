-- Shared: finds tickets in a queue, and says whose turn it is. Uses queue.lua.
--
-- Returns those of a session's tickets that are live, by ID. Each line of wanted begins with an ID. The search ends at
-- the page that has the last of them.
local function findTickets(queue, session, wanted)
  local ids, needles, found, missing = {}, {}, {}, 0
  for ticketID in string.gmatch(wanted, '(%d+)[^\n]*') do
    local label = session .. ' ' .. ticketID
    missing = missing + 1
    ids[label], needles[missing] = ticketID, '\n' .. label .. ' '
  end
  -- Searching a page's text for each of many tickets would take longer than parsing it.
  if missing > 16 then needles = {'\n' .. session .. ' '} end
  for place = 1, #queue.numbers do
    if missing == 0 then break end
    local page = pageAt(queue, place)
    for _, needle in ipairs(needles) do
      if string.find(page.text, needle, 1, true) then
        for _, ticket in ipairs(ticketsOf(queue, page)) do
          if ids[ticket.label] then found[ids[ticket.label]], missing = ticket, missing - 1 end
        end
        break
      end
    end
  end
  return found
end

-- This is backend.Turn, given how many tickets are before this one and whether one of them is exclusive. Shares further
-- back need no counting: tickets only move forward, so every share is among the first LIMIT of them.
local function isTurn(queue, ticket, before, behindExclusive)
  if ticket.kind == 'x' then return before == 0 and not queue.holder end
  if behindExclusive or queue.holder and queue.holder ~= sharedHolder then return false end
  return ticket.kind == '0' or before < ticket.kind + 0
end

-- Returns the latest expiry of a share, or 0. It reads every page that could have a share with this limit.
local function latestShare(queue, limit)
  local latest, seen = 0, 0
  firstPage(queue, function(page)
    latest, seen = math.max(latest, page.latest), seen + page.size
    return page.exclusives > 0 or limit ~= '0' and seen >= limit + 0
  end)
  return latest
end

-- Extends a ticket, and with a share the lease that stands for it. The caller revises its page.
local function extendTicket(queue, ticket, full)
  if ticket.expires + 0 < full then ticket.expires = decimal(full) end
  if ticket.token ~= '0' and queue.expires < ticket.expires + 0 then
    queue.holder, queue.expires = sharedHolder, ticket.expires + 0
    redis.call('HSET', queue.key, 'session', sharedHolder, 'expires', ticket.expires)
  end
end

-- Shared: reads and writes a name's queue of tickets. Uses now from now.lua or clock.lua, and decimal.lua.
--
-- The queue is in the lease's own hash, so that a call still has one key for each name. It is cut into pages, so that a
-- call reads few of them and writes fewer. The field "queue" has their numbers in order. The field "queue:NUMBER" has a
-- summary, which lets a call pass the page unparsed, and then a line for each ticket:
--
--   EARLIEST-EXPIRY TICKETS EXCLUSIVE-TICKETS SHARES LATEST-EXPIRY-OF-A-SHARE
--   SESSION ID KIND ADDED EXPIRES TOKEN REVOKED
--
-- KIND is x for an exclusive ticket, and otherwise the limit. TOKEN is 0 until the ticket is a share. A page that is
-- done with is emptied and used again, since an account need not have HDEL.
local sharedHolder = 'shared'

-- Takes what read returns for a sound record. The queue's damage is set once a page has proved unreadable.
local function openQueue(key, holder, last, expires)
  local fields, numbers = redis.call('HMGET', key, 'queue', 'lapsed'), {}
  for number in string.gmatch(fields[1] or '', '%d+') do numbers[#numbers + 1] = number end
  local lapsed = tonumber(fields[2]) or 0
  return {
    key = key, holder = holder, last = last, expires = expires or 0, numbers = numbers, pages = {},
    wasShared = holder == sharedHolder, lapsed = lapsed, storedLapsed = lapsed,
  }
end

local unreadable = '!its queue cannot be read'

local function ticketsOf(queue, page)
  if page.tickets then return page.tickets end
  local tickets, size = {}, 0
  for label, kind, added, expires, token, revoked in string.gmatch(page.text, '\n(%w+ %d+) (%w+) (%d+) (%d+) (%d+) ([01])') do
    if kind ~= 'x' and not tonumber(kind) then break end
    size = size + 1
    tickets[size] = {label = label, kind = kind, added = added, expires = expires, token = token, revoked = revoked, page = page}
  end
  if size ~= page.size then queue.damage = unreadable end
  page.tickets = tickets
  return tickets
end

-- Follows any change to a page's tickets, and drops those that are marked as gone.
local function revise(page)
  local kept, size, earliest, exclusives, shares, latest = {}, 0, math.huge, 0, 0, 0
  for _, ticket in ipairs(page.tickets) do
    if not ticket.gone then
      local expires = ticket.expires + 0
      size = size + 1
      kept[size] = ticket
      if expires < earliest then earliest = expires end
      if ticket.kind == 'x' then
        exclusives = exclusives + 1
      elseif ticket.token ~= '0' then
        shares, latest = shares + 1, math.max(latest, expires)
      end
    end
  end
  page.tickets, page.changed = kept, true
  page.earliest, page.size, page.exclusives, page.shares, page.latest = earliest, size, exclusives, shares, latest
end

-- Returns the live tickets' page at a place in the queue, which may be empty. Shares count only while the lease stands
-- for them: an older node that breaks it or takes it over knows nothing of them.
local function pageAt(queue, place)
  local page = queue.pages[place]
  if page then return page end
  local text = redis.call('HGET', queue.key, 'queue:' .. queue.numbers[place]) or ''
  local earliest, size, exclusives, shares, latest = string.match(text, '^(%d+) (%d+) (%d+) (%d+) (%d+)')
  if not earliest then queue.damage, earliest, size, exclusives, shares, latest = unreadable, math.huge, 0, 0, 0, 0 end
  page = {text = text, earliest = earliest + 0, size = size + 0, exclusives = exclusives + 0, shares = shares + 0, latest = latest + 0}
  queue.pages[place] = page
  if page.earliest <= now or page.shares > 0 and not queue.wasShared then
    for _, ticket in ipairs(ticketsOf(queue, page)) do
      local isShare, expires = ticket.token ~= '0', ticket.expires + 0
      ticket.gone = expires <= now or isShare and not queue.wasShared
      -- See share in enqueue.lua for what this is needed for.
      if ticket.gone and isShare and queue.wasShared then queue.lapsed = math.max(queue.lapsed, expires) end
    end
    revise(page)
  end
  return page
end

-- Returns the first page that has a live ticket, or the first that passes a test.
local function firstPage(queue, test)
  for place = 1, #queue.numbers do
    local page = pageAt(queue, place)
    if page.size > 0 and (not test or test(page)) then return page end
  end
end

local function save(queue)
  if queue.damage then return end
  local numbers, changed = {}, false
  for place, number in ipairs(queue.numbers) do
    local page = queue.pages[place]
    if not page or page.size > 0 then numbers[#numbers + 1] = number end
    if page and page.changed then
      local lines = {}
      if page.size > 0 then
        lines[1] = string.format('%.0f %d %d %d %.0f', page.earliest, page.size, page.exclusives, page.shares, page.latest)
      end
      for i, t in ipairs(page.tickets) do
        lines[i + 1] = t.label .. ' ' .. t.kind .. ' ' .. t.added .. ' ' .. t.expires .. ' ' .. t.token .. ' ' .. t.revoked
      end
      redis.call('HSET', queue.key, 'queue:' .. number, table.concat(lines, '\n'))
      changed = true
    end
  end
  if changed then redis.call('HSET', queue.key, 'queue', table.concat(numbers, ' ')) end
  if queue.lapsed ~= queue.storedLapsed then redis.call('HSET', queue.key, 'lapsed', decimal(queue.lapsed)) end
end

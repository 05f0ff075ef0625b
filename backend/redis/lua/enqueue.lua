-- Adds a session's tickets to queues, and grants those whose turn it is.
-- KEYS and ARGV: as in admit_together.lua on one server, and as in admit_by_slot.lua when routed by slot. ARGV ends with
--   a text for each lease, which has a line "ID KIND NEW TAKE" for each ticket. NEW and TAKE are 0 or 1.
-- Reply: what refuseNew returns; or for each lease !REASON for a damaged record, or else lines. The first has the token
--   if this call granted the lease itself, and begins with + if any grant is a takeover or a repeat. Then each ticket has
--   a line: TOKEN, +TOKEN or =TOKEN as in acquire.lua; "gone"; "limit LIMIT" for a mismatch; "added" if it was not to be
--   taken; or "waits AHEAD REMAINING", followed by " TOKEN SESSION" if the lease has an exclusive holder.
-- Prepended: admit_together.lua, or info.lua and admit_by_slot.lua (call, id, lease, count, index, ttl, refuseNew);
--   clock.lua; decimal.lua; record.lua; grant.lua; queue.lua; tickets.lua.
local pageSize = 32

local function append(queue, ticketID, kind)
  local numbers = queue.numbers
  local page = #numbers > 0 and pageAt(queue, #numbers)
  if not page or page.size >= pageSize then
    local taken, number = {}, 1
    for _, each in ipairs(numbers) do taken[each + 0] = true end
    while taken[number] do number = number + 1 end
    page = {tickets = {}}
    numbers[#numbers + 1] = number
    queue.pages[#numbers] = page
  end
  local ticket = {label = id .. ' ' .. ticketID, kind = kind, added = attempt, expires = deadline, token = '0', revoked = '0', page = page}
  table.insert(ticketsOf(queue, page), ticket)
  revise(page)
  return ticket
end

-- Returns the limit of the queue's shared tickets, which all have the same, or nil if there are none.
local function limitOf(queue)
  local page = firstPage(queue, function(page) return page.size > page.exclusives end)
  for _, ticket in ipairs(page and ticketsOf(queue, page) or {}) do
    if ticket.kind ~= 'x' then return ticket.kind end
  end
end

-- Returns nil if it is the ticket's turn, and otherwise its answer.
local function waits(queue, ticket)
  local before, shares, exclusives, earliest = 0, 0, 0, queue.holder and queue.expires or math.huge
  firstPage(queue, function(page)
    if page == ticket.page then return true end
    before, shares, exclusives = before + page.size, shares + page.shares, exclusives + page.exclusives
    earliest = math.min(earliest, page.earliest)
  end)
  for _, other in ipairs(ticket.page.tickets) do
    if other == ticket then break end
    before, earliest = before + 1, math.min(earliest, other.expires)
    if other.kind == 'x' then exclusives = exclusives + 1 elseif other.token ~= '0' then shares = shares + 1 end
  end
  if isTurn(queue, ticket, before, exclusives > 0) then return nil end
  local answer = 'waits ' .. (before - shares) .. ' ' .. remaining(earliest)
  if not queue.holder or queue.holder == sharedHolder then return answer end
  return answer .. ' ' .. queue.last .. ' ' .. string.gsub(queue.holder, '\n', ' ')
end

-- Makes a ticket a share. On a deposed primary, a holder looks expired while it renews on the new one. The next grant is
-- not the only one to take its place, so the field "lapsed" keeps the time at which it ran out, and every share counts as
-- a takeover for two leases from then. A session that is still at work after that has been vouched for since.
local function share(queue, ticket)
  local first = not queue.holder
  -- Reading their pages drops the shares of earlier times, which would count again once the lease stands for shares.
  if first then latestShare(queue, ticket.kind) end
  local token = not queue.damage and nextToken(queue.key, queue.last)
  if not token then return queue.damage or usedUp end
  local ranOut = first and takeOver(queue.key, queue.last)
  queue.lapsed = math.max(queue.lapsed, ranOut or 0)
  if queue.lapsed < now - 2 * lease then queue.lapsed = 0 end
  ticket.token, queue.last = token, token
  extendTicket(queue, ticket, full)
  revise(ticket.page)
  return ((ranOut or queue.lapsed > 0) and '+' or '') .. token
end

local function take(queue, ticket)
  if ticket.token ~= '0' then
    extendTicket(queue, ticket, full)
    revise(ticket.page)
    return '=' .. ticket.token
  end
  local refusal = waits(queue, ticket) or queue.damage
  if refusal then return refusal end
  if ticket.kind ~= 'x' then return share(queue, ticket) end
  local answer = grant(queue.key, queue.last)
  if answer ~= usedUp then
    ticket.gone, queue.granted = true, string.match(answer, '%d+')
    queue.holder, queue.last, queue.expires = id, queue.granted, full
    revise(ticket.page)
  end
  return answer
end

local function serve(queue, ticket, ticketID, kind, isNew, toTake)
  if not ticket and isNew then
    local limit = kind ~= 'x' and limitOf(queue)
    if limit and limit ~= kind then return 'limit ' .. limit end
    ticket = append(queue, ticketID, kind)
  end
  if toTake and kind == 'x' and queue.holder == id then return grantAgain(queue.key, queue.last, queue.expires) end
  if not ticket then return 'gone' end
  return toTake and take(queue, ticket) or 'added'
end

local function serveAll(key, requests)
  local holder, last, expires = read(key)
  if holder == nil then return '!' .. last end
  local queue = openQueue(key, holder, last, expires)
  local found, lines, doubtful, failure = findTickets(queue, id, requests), {''}, false, nil
  for ticketID, kind, isNew, toTake in string.gmatch(requests, '(%d+) (%w+) (%d) (%d)') do
    local answer = queue.damage or serve(queue, found[ticketID], ticketID, kind, isNew == '1', toTake == '1')
    if find(answer, '^!') then failure = answer end
    lines[#lines + 1], doubtful = answer, doubtful or find(answer, '^[+=]')
  end
  -- A record without a token is damaged, and one with the token 0 is never swept.
  if queue.last == '0' and #queue.numbers > 0 then call('HSET', key, 'session', '', 'token', clock, 'expires', '0') end
  save(queue)
  lines[1] = (doubtful and '+' or '') .. (queue.granted or '')
  return failure or queue.damage or table.concat(lines, '\n')
end

for i = 1, count do
  if call('EXISTS', KEYS[i]) == 0 then
    local refusal = refuseNew()
    if refusal then return refusal end
    break
  end
end
local answers = {}
for i = 1, count do answers[i] = serveAll(KEYS[i], ARGV[#ARGV - count + i]) end
if index then call('PEXPIRE', index, ttl) end
return count == 1 and answers[1] or answers

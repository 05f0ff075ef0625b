-- Shared: takes tickets out of a queue, and tells those who gain by it. Uses free.lua, queue.lua, tickets.lua and
-- wake.lua.
local function firstWaiter(queue)
  local page = firstPage(queue, function(page) return page.size > page.shares end)
  for _, ticket in ipairs(page and ticketsOf(queue, page) or {}) do
    if ticket.token == '0' then return ticket end
  end
end

-- Makes the lease last only as long as the shares that are left.
local function shorten(queue, limit)
  local latest = latestShare(queue, limit)
  if queue.damage then return end
  if latest > 0 then return redis.call('HSET', queue.key, 'expires', decimal(latest)) end
  queue.holder = false
  free(queue.key)
  -- If a share ran out, the next grant must count as a takeover: see share in enqueue.lua.
  if queue.lapsed > 0 then redis.call('HSET', queue.key, 'session', sharedHolder, 'expires', decimal(math.min(queue.lapsed, now))) end
end

local function remove(queue, tickets)
  if not next(tickets) then return save(queue) end
  local first, wasFree, pages, limit = firstWaiter(queue), not queue.holder, {}, nil
  for _, ticket in pairs(tickets) do
    ticket.gone, pages[ticket.page] = true, true
    if ticket.token ~= '0' then limit = ticket.kind end
  end
  for page in pairs(pages) do revise(page) end
  if limit then shorten(queue, limit) end
  wake(queue, first and first.gone)
  -- An acquire may have been refused for these tickets alone.
  if wasFree and not firstPage(queue) then redis.pcall('PUBLISH', queue.key, 'released') end
  save(queue)
end

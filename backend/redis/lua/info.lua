-- Shared: reads the server's INFO.
--
-- Returns a section of INFO, which is empty if this user may not see it.
local function info(section)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and text or ''
end

-- Returns a field of a section, which is empty if it is not there.
local function field(text, name)
  local _, colon = string.find(text, '\n' .. name .. ':', 1, true)
  return colon and string.match(text, '^[^\r\n]*', colon + 1) or ''
end

-- Returns how often the server has run FLUSHALL or FLUSHDB.
local function flushes()
  local stats, total = info('commandstats'), 0
  for _, command in ipairs({'cmdstat_flushall', 'cmdstat_flushdb'}) do
    total = total + (string.match(field(stats, command), '^calls=(%d+)') or 0)
  end
  return string.format('%d', total)
end

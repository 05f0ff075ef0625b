-- Shared: returns the names and values, in turn, of what the server tells about itself. Uses info, field and flushes
-- from info.lua.
local function describe()
  local facts = {}
  local function add(text, ...)
    for _, name in ipairs({...}) do
      facts[#facts + 1] = name
      facts[#facts + 1] = field(text, name)
    end
  end
  local server = info('server')
  if server == '' then return facts end
  facts = {'flushes', flushes(), 'microsecond', redis.call('TIME')[2]}
  add(server, 'run_id', 'uptime_in_seconds', 'redis_mode', 'server_mode')
  add(info('replication'), 'role', 'master_replid', 'master_replid2', 'connected_slaves', 'repl_backlog_active')
  add(info('persistence'), 'aof_enabled')
  add(info('memory'), 'maxmemory', 'maxmemory_policy')
  add(info('stats'), 'evicted_keys')
  return facts
end

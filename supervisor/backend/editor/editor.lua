-- Runs in Neovim 0.7 or later, and leaves nothing behind.
-- luacheck: read globals vim
local name, request, deadline = ...
local api, fn = vim.api, vim.fn
local functions = {}

---@return {bufnr: integer, path: string, lnum: integer, lastused: integer}[]
local function documents()
  return vim.tbl_filter(function(buffer)
    buffer.path = fn.resolve(buffer.name)
    return buffer.name ~= '' and fn.getbufvar(buffer.bufnr, '&buftype') == ''
  end, fn.getbufinfo({ bufloaded = 1 }))
end

---@return string
local function selection()
  local mode = ({ v = 'v', s = 'v', V = 'V', S = 'V', ['\22'] = 'block', ['\19'] = 'block' })[fn.mode()]
  if not mode then
    return ''
  end
  local from, to = fn.getpos('v'), fn.getpos('.')
  if from[2] > to[2] or from[2] == to[2] and from[3] > to[3] then
    from, to = to, from
  end
  local lines = fn.getline(from[2], to[2])
  if mode == 'block' then
    local left, right = fn.virtcol('v'), fn.virtcol('.')
    local columns = ('\\%%>%dv.*\\%%<%dv.'):format(math.min(left, right) - 1, math.max(left, right) + 1)
    lines = vim.tbl_map(function(line) return fn.matchstr(line, columns) end, lines)
  elseif mode == 'v' then
    local last = lines[#lines]
    lines[#lines] = last:sub(1, to[3] - 1) .. fn.matchstr(last:sub(to[3]), '^.')
    lines[1] = lines[1]:sub(from[3])
  end
  return table.concat(lines, '\n')
end

--- The current document or, when the person is in another kind of window, the one used last.
---@param workspace string ends in a slash
---@return table
function functions.place(workspace)
  local current, best = api.nvim_get_current_buf(), nil
  for _, buffer in ipairs(documents()) do
    if buffer.bufnr == current then
      best = buffer
      best.lnum = fn.line('.')
      break
    elseif not best or buffer.lastused > best.lastused then
      best = buffer
    end
  end
  if not best or not vim.startswith(best.path, workspace) then
    return { path = '' }
  end
  return {
    path = best.path,
    used = best.lastused,
    line = best.lnum,
    lineText = fn.getbufline(best.bufnr, best.lnum)[1],
    selection = best.bufnr == current and selection() or '',
  }
end

---@alias Change {line: integer, remove: integer, lines: string[], old: string[]?}

---@param buffer integer
---@param changes Change[]
---@return string?
local function problem(buffer, changes)
  if fn.getbufvar(buffer, '&modifiable') == 0 or fn.getbufvar(buffer, '&readonly') == 1 then
    return 'it is open read-only'
  end
  for _, change in ipairs(changes) do
    local first = change.line - 1
    if first + change.remove > api.nvim_buf_line_count(buffer) then
      return ('the edit at line %d goes past its end'):format(change.line)
    end
    local lines = api.nvim_buf_get_lines(buffer, first, first + change.remove, true)
    if change.old and not vim.deep_equal(lines, change.old) then
      return ('line %d is not the old text; it may have unsaved changes'):format(change.line)
    end
  end
end

---@param buffer integer
local function end_undo_step(buffer)
  api.nvim_buf_call(buffer, function() vim.cmd('let &l:undolevels = &l:undolevels') end)
end

---@param edit {path: string, changes: Change[]}
---@return table
function functions.edit(edit)
  local document = vim.tbl_filter(function(buffer) return buffer.path == edit.path end, documents())[1]
  if not document then
    return { open = false }
  end
  local buffer = document.bufnr
  local why = os.time() > deadline and 'Neovim was busy' or problem(buffer, edit.changes)
  if not why then
    end_undo_step(buffer)
    for i = #edit.changes, 1, -1 do
      local change = edit.changes[i]
      api.nvim_buf_set_lines(buffer, change.line - 1, change.line - 1 + change.remove, true, change.lines)
    end
    end_undo_step(buffer)
  end
  return { open = true, problem = why }
end

return vim.json.encode(functions[name](vim.json.decode(request)))

-- Routes from Orthanc to Likecase. List this file in "LuaScripts", and both titles in "DicomModalities".
--
-- Only newly stored objects set it off, so what Likecase fetches does not. Its answers are told by their manufacturer.
-- What could not be sent stays in a queue, and goes as soon as Likecase is heard from again.

local LEARN, ASK = 'LIKECASE', 'LIKECASE_ASK' -- The keys in "DicomModalities".
local CHEST_WORDS = { 'chest', 'thora', 'torax', 'torac', 'lung', 'pulm' } -- Letter case and accents do not matter.
local QUEUE_FILE = nil -- A full path. Unless set, likecase-queue.txt in "IndexDirectory" or "StorageDirectory".

local COMPANIONS = { SR = true, DOC = true, PR = true, SEG = true, KO = true }
local MEASUREMENT_REPORT = '126000'
local CATCH_UP_UID = '2.25.106301740921658841093752266310487125943' -- The study that Likecase asks for once it is up.
local RETRIES_AT_ONCE, LONGEST_BACK_OFF_SECONDS = 20, 900

-- A resource, or nil if it was deleted.
local function get(path)
  local answer = RestApiGet(path)
  return answer and ParseJson(answer)
end

---- What is routed

-- string.lower() knows only ASCII, and tags are UTF-8.
local FOLDED = {}
for plain, accented in pairs({
  a = 'ÀÁÂÃÄÅĂĄàáâãäåăą', c = 'ÇĆČçćč', e = 'ÈÉÊËĘĚèéêëęě', g = 'Ğğ', i = 'ÌÍÎÏİìíîïı', l = 'Łł', n = 'ÑŃŇñńň',
  o = 'ÒÓÔÕÖØŐòóôõöøő', r = 'Řř', s = 'ŚŞŠȘśşšș', t = 'ŢŤȚţťț', u = 'ÙÚÛÜŮŰùúûüůű', y = 'Ýýÿ', z = 'ŹŻŽźżž',
  ['α'] = 'Άά', ['ε'] = 'Έέ', ['η'] = 'Ήή', ['ι'] = 'Ίί', ['ο'] = 'Όό', ['υ'] = 'Ύύ', ['ω'] = 'Ώώ', ['σ'] = 'ς',
}) do
  for letter in accented:gmatch(utf8.charpattern) do FOLDED[letter] = plain end
end
for code = 0x0300, 0x036F do FOLDED[utf8.char(code)] = '' end -- Accents that follow their letter
for code = 0x0391, 0x03A9 do FOLDED[utf8.char(code)] = utf8.char(code + 0x20) end -- Greek capitals
for code = 0x0410, 0x042F do FOLDED[utf8.char(code)] = utf8.char(code + 0x20) end -- Cyrillic capitals

local function fold(text)
  return (text:gsub(utf8.charpattern, FOLDED):gsub('[A-Z]', string.lower))
end

local function is_ours(tags)
  return tags.Manufacturer == 'Likecase'
end

local function is_chest_ct(series, study)
  local names = { series.BodyPartExamined or '', series.SeriesDescription or '', study.StudyDescription or '' }
  local folded = series.Modality == 'CT' and fold(table.concat(names, ' ')) or ''
  for _, word in ipairs(CHEST_WORDS) do
    if folded:find(fold(word), 1, true) then
      return true
    end
  end
  return false
end

local function is_wanted_image(series, study)
  return series.Modality == 'MG' or is_chest_ct(series, study)
end

local function has_wanted_images(study)
  for _, series in ipairs(get('/studies/' .. study.ID .. '/series') or {}) do
    if is_wanted_image(series.MainDicomTags, study.MainDicomTags) then
      return true
    end
  end
  return false
end

local function teaches(series, study)
  return not is_ours(series)
    and (is_wanted_image(series, study.MainDicomTags) or (COMPANIONS[series.Modality] and has_wanted_images(study)))
end

local function is_drawing(tags)
  local title = (tags.ConceptNameCodeSequence or {})[1] or {}
  return tags.Modality == 'SEG'
    or (tags.Modality == 'SR' and title.CodeValue == MEASUREMENT_REPORT)
    or (tags.Modality == 'PR' and next(tags.GraphicAnnotationSequence or {}) ~= nil)
end

---- The queue
--
-- A task is a line such as "ask /instances/ID", "learn /series/ID", or "wait /series/ID" for a series that is not yet
-- stable. The file has "+ task" when one is added and "- task" when it is done. Orthanc's own jobs cannot serve as the
-- queue: it drops failed ones from its history, and at a restart it forgets which series it was watching.

local tasks, task_count, line_count = {}, 0, 0
local task_of_job = {}
local failed = { ask = {}, learn = {} } -- The time from which each task may be tried again

local function rewrite_file()
  local file, cause = io.open(QUEUE_FILE .. '.new', 'w')
  if not file then
    return print('Likecase: the queue will not outlast a restart. Set QUEUE_FILE in likecase.lua. ' .. cause)
  end
  for task in pairs(tasks) do file:write('+ ', task, '\n') end
  if file:close() and not os.rename(QUEUE_FILE .. '.new', QUEUE_FILE) then -- Windows does not rename over a file.
    os.remove(QUEUE_FILE)
    os.rename(QUEUE_FILE .. '.new', QUEUE_FILE)
  end
end

local function set_queued(task, queued)
  if queued == (tasks[task] ~= nil) then
    return
  end
  tasks[task] = queued and { retries = 0 } or nil
  task_count, line_count = task_count + (queued and 1 or -1), line_count + 1
  local file = QUEUE_FILE and io.open(QUEUE_FILE, 'a')
  if file then
    file:write(queued and '+ ' or '- ', task, '\n')
    file:close()
  end
  if QUEUE_FILE and line_count > 2 * task_count + 1000 then
    line_count = task_count
    rewrite_file()
  end
end

local function note_failure(task)
  local retries = tasks[task].retries
  failed[task:match('^%a+')][task] = retries > 0 and os.time() + math.min(2 ^ retries, LONGEST_BACK_OFF_SECONDS) or 0
end

-- As a job, so that a slow node never holds Orthanc up. Someone is waiting for the answer to a question.
local function send(task)
  local role, path, resource = task:match('^(%a+) (/%a+/(.+))$')
  set_queued(task, true)
  failed[role][task] = nil
  local job = { Resources = { resource }, Synchronous = false, Priority = role == 'ask' and 10 or 0 }
  local answer = RestApiPost('/modalities/' .. (role == 'ask' and ASK or LEARN) .. '/store', DumpJson(job))
  if answer then
    tasks[task].job = ParseJson(answer).ID
    task_of_job[tasks[task].job] = task
  elseif get(path) then
    note_failure(task)
  else
    set_queued(task, false)
  end
end

-- Tries some failed tasks again, questions first. Each success sets off the next, so a backlog never floods the jobs.
local function retry(count)
  local due, now = {}, os.time()
  for _, role in ipairs({ 'ask', 'learn' }) do
    for task, time in pairs(failed[role]) do
      if #due == count then
        break
      elseif time <= now or time > now + LONGEST_BACK_OFF_SECONDS then -- The clock may have been set back.
        table.insert(due, task)
      end
    end
  end
  for _, task in ipairs(due) do
    tasks[task].retries = tasks[task].retries + 1
    send(task)
  end
end

-- The task of a job that has ended, unless a later job has taken it over.
local function take_task(job)
  local task = task_of_job[job]
  task_of_job[job] = nil
  return tasks[task] and tasks[task].job == job and task
end

local function route_series(path)
  local series, study = get(path), get(path .. '/study')
  local tags = series and study and series.MainDicomTags
  if tags and teaches(tags, study) then
    send('learn ' .. path)
  end
  set_queued('wait ' .. path, false)
end

---- Orthanc's callbacks

-- A drawing in a mammography or chest CT study is a request. Likecase fetches any image of it that it lacks.
function OnStoredInstance(instance, tags)
  if is_ours(tags) or not (tags.Modality == 'MG' or tags.Modality == 'CT' or COMPANIONS[tags.Modality]) then
    return
  end
  local path = '/instances/' .. instance
  local stored, study = get(path), is_drawing(tags) and get(path .. '/study')
  if study and has_wanted_images(study) then
    set_queued('learn ' .. path, true) -- Orthanc may stop while the question's job is being made.
    send('ask ' .. path)
    send('learn ' .. path)
  end
  -- A copy of an object that Orthanc already has leaves its series stable.
  local series = stored and '/series/' .. stored.ParentSeries
  if series and not tasks['wait ' .. series] and not (get(series) or {}).IsStable then
    set_queued('wait ' .. series, true)
  end
end

-- The rest teaches, once its series has been still for "StableAge" seconds.
function OnStableSeries(series)
  route_series('/series/' .. series)
end

function OnDeletedSeries(series)
  set_queued('wait /series/' .. series, false)
end

function OnJobFailure(job)
  local task = take_task(job)
  if task then
    note_failure(task)
  end
end

function OnJobSuccess(job)
  local task = take_task(job)
  if task then
    set_queued(task, false)
    retry(1)
  end
end

-- Likecase asks for a study that does not exist when it starts, and then every minute. No query is changed.
function IncomingFindRequestFilter(query)
  if query['0020,000d'] == CATCH_UP_UID then
    retry(RETRIES_AT_ONCE)
  end
  return query
end

function Initialize()
  local settings = GetOrthancConfiguration()
  local folder = settings.IndexDirectory or settings.StorageDirectory or 'OrthancStorage'
  local path = QUEUE_FILE or folder .. '/likecase-queue.txt'
  local file, waiting = io.open(path), {}
  QUEUE_FILE = nil -- Reading the file must not add to it.
  if file then
    for sign, task in file:read('a'):gmatch('([+-]) (%a+ /%a+/[%x-]+)\n') do set_queued(task, sign == '+') end
    file:close()
  end
  QUEUE_FILE, line_count = path, task_count
  rewrite_file()
  for task in pairs(tasks) do
    if task:find('^wait') then
      table.insert(waiting, task:match('/.*'))
    else
      note_failure(task)
    end
  end
  for _, series in ipairs(waiting) do route_series(series) end
  retry(RETRIES_AT_ONCE)
end

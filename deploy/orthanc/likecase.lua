-- Routes from Orthanc to Likecase. List this file in "LuaScripts", and both titles in "DicomModalities".
--
-- Only newly stored objects set it off, so what Likecase fetches does not. Its answers are told by their manufacturer.

local LEARN, ASK = 'LIKECASE', 'LIKECASE_ASK' -- The keys in "DicomModalities".
local CHEST_WORDS = { 'chest', 'thora', 'torax', 'tórax', 'lung', 'pulm' }
local COMPANIONS = { SR = true, DOC = true, PR = true, SEG = true, KO = true }
local MEASUREMENT_REPORT = '126000'

local function get(path)
  return ParseJson(RestApiGet(path))
end

-- As a job, so that a slow node never holds Orthanc up, and a failure can be seen and resubmitted.
local function send(resource, modality, priority)
  local job = { Resources = { resource }, Synchronous = false, Priority = priority }
  RestApiPost('/modalities/' .. modality .. '/store', DumpJson(job))
end

local function is_ours(tags)
  return tags.Manufacturer == 'Likecase'
end

local function is_mammogram(series)
  return series.Modality == 'MG'
end

local function is_chest_ct(series, study)
  local names = { series.BodyPartExamined or '', series.SeriesDescription or '', study.StudyDescription or '' }
  for _, word in ipairs(CHEST_WORDS) do
    if series.Modality == 'CT' and table.concat(names, ' '):lower():find(word, 1, true) then
      return true
    end
  end
  return false
end

local function is_wanted_image(series, study)
  return is_mammogram(series) or is_chest_ct(series, study)
end

local function study_has(study, test)
  for _, series in ipairs(get('/studies/' .. study.ID .. '/series')) do
    if test(series.MainDicomTags, study.MainDicomTags) then
      return true
    end
  end
  return false
end

local function is_drawing(tags)
  local title = (tags.ConceptNameCodeSequence or {})[1] or {}
  return tags.Modality == 'SEG'
    or (tags.Modality == 'SR' and title.CodeValue == MEASUREMENT_REPORT)
    or (tags.Modality == 'PR' and next(tags.GraphicAnnotationSequence or {}) ~= nil)
end

-- A drawing on a mammography study is a request, and someone is waiting for the answer.
function OnStoredInstance(instance, tags)
  if is_drawing(tags) and not is_ours(tags) and study_has(get('/instances/' .. instance .. '/study'), is_mammogram) then
    send(instance, ASK, 10)
    send(instance, LEARN, 0)
  end
end

-- The rest teaches, once its series has been still for "StableAge" seconds.
function OnStableSeries(series, tags)
  if is_ours(tags) then
    return
  end
  local study = get('/series/' .. series .. '/study')
  if is_wanted_image(tags, study.MainDicomTags) or (COMPANIONS[tags.Modality] and study_has(study, is_wanted_image)) then
    send(series, LEARN, 0)
  end
end

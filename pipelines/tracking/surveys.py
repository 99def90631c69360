from talkface.pipelines.tracking.survey_file import write_survey as write_survey

from .survey import survey_room as survey_room

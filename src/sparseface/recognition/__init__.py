"""People: the gallery file, enrolment, identification and albums."""

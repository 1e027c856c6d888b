# Writes tmerge_*.csv: made-up subjects and logs, and the rows that survival::tmerge builds from them.
library(survival)
set.seed(1)
subjects <- data.frame(id = 1:12, entry = sample(0:3, 12, TRUE), exit = sample(5:12, 12, TRUE), arm = 0:1)
visits <- data.frame(id = sample(11, 60, TRUE), time = sample(-1:13, 60, TRUE), a = 1:60, b = sample(c(NA, 1:3), 60, TRUE))
visits <- visits[!duplicated(visits[1:2]), ]
events <- unique(data.frame(id = sample(12, 20, TRUE), time = sample(4:12, 20, TRUE)))
events <- events[events$time <= subjects$exit[events$id], ]
rows <- tmerge(subjects[c("id", "arm")], subjects, id = id, tstart = entry, tstop = exit)
rows <- tmerge(rows, visits, id = id, a = tdc(time, a), b = tdc(time, b))
rows <- tmerge(rows, events, id = id, event = event(time), earlier = cumtdc(time))
for (name in c("subjects", "visits", "events", "rows"))
  write.csv(get(name), paste0("tmerge_", name, ".csv"), row.names = FALSE, na = "")

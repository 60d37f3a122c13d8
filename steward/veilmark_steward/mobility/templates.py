"""The text of the statistics and the caveats in the specs that `veilmark mobility` writes."""

HEADER = """\
# Written by `veilmark mobility`. A changed fit gets a new release name and is charged to the same dataset.
# The other files in this folder are confidential.
"""
DRAFTED = "# Drafted from the data, so the list itself is not protected. Give a public one with --regions.\n"

INVARIANTS = (
    "β, the coefficients of the covariates and the year effects",
    "the employer effects",
    "the cut points of the employer and match deciles",
    "the connected set of employers",
    "the plant filter, which decides the plants that are large enough to count",
)
YEARS_FROM_DATA = "the list of years in the panel, and so its first year"
REGIONS_FROM_DATA = "the list of regions, drafted from the new jobs"

EMPLOYERS_EXPOSED = (
    "Employers are not protected: the unit is the worker, and the table can show how an employer with many workers "
    "pays and hires."
)
WORKERS_EXPOSED = "Workers are not the unit: one with jobs at k employers is protected only as a group of k units is."
FROZEN_CLASSES = (
    "The classification was computed from confidential wages without noise and is not protected. Removing one "
    "worker would change it, and through it other workers' cells; ε bounds only what is learnt beyond it."
)
BOUGHT_CLASSES = (
    "What the release {release} shows. This one rests on the years and the classes of employers that it bought with "
    "ε = {epsilon}, so a reader of this one learns what both paid for."
)
SAMPLED = (
    "The counts are of a sample that takes each worker with probability {share:g}. Who is in it is not secret, "
    "ε takes no credit for it, and the margins leave out its error."
)

TRANSITIONS = """
# Origin and destination are deciles of the employer effect; origin 0 is non-employment.
[[statistic]]
name = "transitions"
kind = "mwem"
marginals = {order}
max_weight = {max_weight}  # a worker with more new jobs than this counts for this many in all

[statistic.columns]
origin = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
destination = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
"""
MATCHES = """\
match = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]

# Coefficients are published, so they are not the deciles' true means: they are those deciles' midpoints under a
# normal law with a standard deviation of {match_sd:g}. The decile that holds the match effect 0 stands for 0.
[statistic.queries.mean_match]
coefficients = {{ match = {midpoints} }}
mean = true
by = ["origin", "destination"]
"""
HISTORIES = """
# The synthetic worker-years are in the table histories.rows.
[[statistic]]
name = "histories"
kind = "histories"
employer = "employer"
employer_class = "employer_class"
year = "year"
log_wage = "log_wage"
{years}"""
EMPLOYER_MOVES = """
# Origin and destination are tenths of employment, by the employer's mean log wage.
[[statistic]]
name = "transitions"
kind = "employer_moves"
max_weight = {max_weight}  # the most that an employer's separations weigh together, and likewise its hires
worker = "worker"
year = "year"
log_wage = "log_wage"
{years}"""
EFFECTS = """
[[statistic]]
name = "effects"
kind = "employer_effects"
employer = "employer"
employers = "classes/employers.csv"
year = "year"
log_wage = "log_wage"
{years}"""

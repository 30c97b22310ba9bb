"""The numbers that were set by hand and that decide results.

What evidence is worth is not among them: that is in the trained prior. The prior was fitted with
these values, and with the shapes of its features, so run `make train` after changing either.
"""

# Blocking. Each bounds the work for one record.
BLOCK_SIZE = 24  # a word that more records hold is paired with another
MAX_KEYS = 15  # blocks that a record joins, at eight bytes each
JOINED_PAIRS = 6  # of those, for pairs of words; the rest are for rarer single ones
SEARCHED_WORDS = 20  # more than a record joins, as a twin's weightiest words may be others
PAIRED_WORDS = 7  # their pairs grow with the square of this
FULL_BLOCK_VOTE = 0.35  # beside that of a block with room, which holds all that have its word
LEAST_VOTE = 0.15  # beside the most that any record got; weaker ones are chance
CANDIDATES = 8  # compared with a record
FROM_ONE_ENTITY = 2  # candidates that are weighed, so that a large entity hides no other
SOLID_CANDIDATES = 3  # reading from disk is slow
LEAST_SOLID_VOTE = 0.6  # beside the best candidate's, for the same reason
LEAST_SOLID_WORDS = 0.5, 0.75  # the share that its signature must show: in several blocks, in one

# Placing
REPRESENTATIVES = 6  # members that stand for an entity
REGROUPED = 16  # members that are compared with each other to split an entity
DIVIDED = 100  # and to divide one by a cannot-link; from a larger one, only its record leaves
OPTIONS = 3  # entities that a record is linked with
MOVES = 8  # that one change may set off
VOUCHER_SHARE = 0.5  # of the best pair's log-odds in a link. The other pairs correct it
# The prior takes an entity's members to be one thing. As some are not, a link also bears this share
# of its pairs' mean log-odds, if those are against it: for one record, and between two groups.
DOUBT = 0.15, 0.45
UNRELATED = -6.0  # log-odds below which one pair counts no further against a link
LEAST_VOUCHER = -2.0  # log-odds of a best pair; the other members seldom lift a worse one
COPIES = 0.5  # the least log-odds of records that are equal in every field: nothing could part them
LOYALTY = 0.25  # log-odds in favour of staying, so that close calls do not go back and forth

# Learning
SAMPLE = 1000  # records; their shares are then right to about 0.03
SAMPLE_OF_EACH_SOURCE = 100  # so that a small source is seen
SAMPLED_CANDIDATES = 3  # of each; the prior needs a record's best pairs and a few rivals
# Candidates are not weighed if they are less similar than nearly all likely matches in the sample:
FLOOR_QUANTILE, FLOOR_SLACK = 0.003, 0.85
HIGHEST_FLOOR = 0.25  # a rare move leaves less in common than the sample's typos do
FEWEST_FOR_FLOOR = 100  # likely matches. With fewer, the floor is under most records' nearest
FAINT = 0.08  # and under this, which is about the similarity that one common word gives
ROUNDS = 2  # of judging the sample, and describing it anew by the verdicts
SPARSE = 0.06  # the share of a sparse source's records that may have a duplicate in it
SELDOM = 0.1  # the share of close pairs that agree on a field such as a row number
MUTED = 0.1  # the weight of such a field's words
OVERTURNED = 0.003  # the share of matches that a fit may overturn, for each doubling of the wait
GROWTH = 0.12, 0.2, 1.0  # of the changes between fits: least while cheap, least later, most
NEWS = 0.02  # of the records: fewer changes since a fit would not repay another
CHEAP_FITS = 3000  # changes, until which a fit has few records to place again
EARLY_GROWTH = 0.5  # among `FEW_RECORDS`, where every fit overturns some
NEW_SOURCE, NEW_SOURCE_GROWTH = 0.1, 1.5  # while it has had this share of the changes
LONGEST_WAIT = 100_000  # changes, so that drift in an endless stream is followed
SPARSE_STAYS = 1.5  # times `SPARSE`, so that a source near it does not go back and forth

# Teaching
FEWEST_DECISIONS, NEW_DECISIONS = 5, 0.25  # between fits: a count, and a share of all rulings
TAUGHT_PAIRS = 1000  # rulings that a fit reads, which is far past where more would help
WRONG_ANSWERS = 0.05  # the share of decisions that are taken to be slips
PLAIN_ANSWER = 4  # records in its entities, past which an answer counts for less
# What a sampled pair weighs beside an answer: always, and in doubt where the answers were picked.
# At these, picked answers cost generated problems under 0.01 of F1 on average.
ANCHOR, PICKED_ANCHOR = 0.02, 0.5
PICKED_IN_ALL = 150  # answers: the most that all of the latter weigh, so that enough prevail
# How far a lesson is expected to move the log-odds, for a unit of each sort of term. Halving or
# doubling them changes little on generated problems.
BIAS_SPREAD, LEVEL_SPREAD, FEATURE_SPREAD, UNIT_SPREAD = 1.0, 0.5, 0.3, 0.1

# Asking
ASKED_CANDIDATES = 6  # of a record; the nearest few are mostly its own mates
CLOSEST_CALLS, LARGEST = 300, 500  # records and entities that join the sample
OVERSURE = 1.5  # the prior's log-odds are taken to be this much too large, on data that needs help
FUSED_SHARE = 0.5  # of an entity, that is taken to go along with a record that is wrongly in it

# Placing again after a fit. A record is, if its margin is within the drift of the log-odds.
CLOSE_CALL = 3  # log-odds; the drift is measured on pairs that are nearer than this to 0
DRIFT_PERCENTILE, DRIFT_SLACK = 90, 0.5  # most of those move less
FEWEST_FOR_DRIFT = 1000  # sampled pairs. With fewer, all records cost little to place
EVERY_RECORD = 64  # a drift past any margin
FEW_RECORDS = 500  # among which each new one moves the others' rarities, so all are placed in turn
REVIEWS = 2  # records that are placed again with each change
EARLY_REVIEWS = 500  # among few, this over their count: so all of the first 20, with each change
AT_ONCE = 3000  # straight after a fit, or in one step of an idle worker

# Relatives often come together, as an album's tracks do, and the first two share words that are
# still rare. So a record that joined an entity is placed once more,
SECOND_LOOK_AFTER = 200  # new records later, when its family has come
SECOND_LOOK_MARGIN = 6  # if its margin was under these log-odds; surer ones seldom move

# A stock value, which yields to another in a merged record, is held by at least
STOCK_HOLDERS = 12  # other records, which is more than a household has
STOCK_SHARE = 0.001  # of all records, which is more than a postcode has
STOCK_EXCESS = 8  # times as many as hold the other value

# Publishing
DOUBT_STEP = 20  # points of probability; a link that has moved less is not published again

"""The numbers that were set by hand and that decide results.

What joins two hills, and what is noise, is not among them: that is in the trained rule. It was
fitted with these values, so run `make train` after changing those above the hot-spots'.
"""

# Cells. Time grows with their count, and faster where a search can rule out fewer of them.
FEW_DIMENSIONS = 3
CELLS_IN_FEW, CELLS_IN_MANY = 12_000, 800
CELLS_AT_LEISURE = 4000  # in many, for vectors, which form many small groups; or for one bucket
SMALL_WINDOW = 2500  # points, which also has that leisure, as it has none to spare

# Fields
COMMONEST_SHARE = 0.1  # no value counts for more of a field's spread, so that repeats leave it be
LOGARITHMIC = 0.5, 1.0  # of a log-normal's σ: a field's skew is ignored below, and undone above
FLAG_VALUES = 4  # a field with no more is a flag or a code, and one with more may be rounded
TELLING = 0.25  # of a flag's variance must go with other fields, or it is idle
CATEGORY_SHARE = 0.01  # a rarer value makes no cluster, and gets no axis
VECTOR_AXES = 4  # a vector has the variance of so many numbers
UNSHRUNK_AXES = 8  # with more, only the directions that stand above the noise are kept
DIRECTIONS = 48  # and at most this many
REST = 0.3  # the weight of the distance from those; more would part a core from its halo
MOST_GAIN = 3.0  # in weight, of one of so many fields for having groups of its own

# Nodes
UNMERGED = 4000  # cells. More are merged into nodes, whose count sets the time that all else takes:
NODES = 1250, 3000  # the least and the most,
NODES_A_CLUSTER = 40  # and between those, so many for each cluster of the window before
NEIGHBOURS, NEAR = 12, 4  # of a node; it climbs to one of the nearest
SPOT_REPEATS, SPOT_SHARE = 4, 0.01  # a value that recurs so much may be a cluster by itself
LONGEST_CLIMB = 1.5  # in radii of the higher node, which would not count one from farther away
REACH = 1.5  # in distances to a node's mates: a point beyond that does not belong with it

# Clusters
LEAST_POINTS = 5
FEW_POINTS = 30  # cannot tell one blob from a scatter
FAR_OUT = 30.0  # radii, or spreads of the window: the rule is not asked about what lies beyond
CAUTION = 3.0  # log-odds of the joins that come first
DETAIL_ODDS = 2.5  # log-odds that a unit of `detail` asks of a join
HABIT = 1.5  # log-odds in favour of what was, so that a close call is not made anew each bucket

# Hot-spots
SURROUNDINGS = 2.4  # times a spot's radius
CROWD = 15  # points that a new spot needs. Fewer are one party at one door, and soon gone
WIDEST_PEAK = 0.25  # of the window: a spot must show in so little of it, though it may then grow
LONE_LIFT = 20.0  # times denser, of a wider one: a bell curve's, within 1.8 σ
VENUE_M = 500.0  # the radius of such a one on the globe, unless enough lies far off:
FAR_OFF = 10.0, 0.05  # times its radius, and a share of the window that faulty fixes seldom reach
# Times denser: a small spot, and the widest. An even scatter with nothing around it comes to 1.75.
LEAST_LIFT = 1.2, 2.0
# Logarithms of the likelihood ratio. The first is besides that of the cells, each a chance to err.
TO_APPEAR, TO_STAY = 2.5, 1.0
OVERLAP = 0.1, 0.5  # of a new spot's points, and of a lasting one's, that tighter spots may hold
TO_DISPLACE = 2.0  # times the first, so that two spots do not take one place in turns

# Outlier scores
REFERENCES = 512  # points of the window that a point is measured against
NEAR_SHARE, FAR_SHARE = 0.004, 0.1  # of those: a fault that is rarer than the second is not near it
RARE_SHARE = 0.05  # of the points, in the clusters that are at most twice the size of a rare one

# Ids and novelty
INHERITS = 0.1  # of the smaller cluster's points must be shared for an id to pass on
COMES_FROM = 0.4  # of a cluster's points make it a part of another, rather than new or gone
PORTRAITS = 128  # clusters that a key remembers, of which at most half are living
IN_ITS_PRIME = 0.9  # of its greatest size; a cluster that fades is remembered as it was before
SAME_PLACE = 2.0  # squared distance, in both variances. Clusters that can be parted have over 4
SAME_SIZE = 0.8  # the mean logarithm of the ratio of their spreads

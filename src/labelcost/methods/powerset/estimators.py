from labelcost.methods.powerset.label_powerset import LabelPowerset as LabelPowerset
from labelcost.methods.powerset.rakel import RAkEL as RAkEL

"""All that needs torch: nets, training, evaluation, sweeps, reports and plug-ins' parts."""

from stego.system.extras import require_lab

require_lab()

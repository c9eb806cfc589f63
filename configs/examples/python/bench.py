"""The workload: it imports the project's package, as a training script would."""

import simulation

simulation.run_steps()

# The state machine.

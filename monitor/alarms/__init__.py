"""Rules over the readings, the alarms' conditions, their lifecycle and their texts."""

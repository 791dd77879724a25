"""SPARK particle effects: the `.spark` XML source and the `.spk` binary."""

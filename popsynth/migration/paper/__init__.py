"""The published pipeline for scarce data: augment, predict the sign, then the amount."""

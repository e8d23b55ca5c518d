"""Recording, calibrating and evaluating at the place of use."""

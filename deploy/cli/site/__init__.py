"""Commands that fit a threshold to a site, and measure it."""

from deploy.cli.site.calibrate import calibrate

COMMANDS = (calibrate,)

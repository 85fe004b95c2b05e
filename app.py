"""The home page."""

from popsynth import ui

ui.page("Home")

"""The tutorial's showcases: backgammon, keepaway and the crawling robot."""

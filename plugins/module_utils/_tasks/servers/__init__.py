"""Private. The work of the gameserver and gameserver_patch modules."""

def route(here, dest):
    east, north = dest.x - here.x, dest.y - here.y
    if east * north > 0 or north == 0:
        return "east" if east > 0 else "west"
    return "north" if north > 0 else "south"

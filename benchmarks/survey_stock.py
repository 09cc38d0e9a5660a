"""Measures the installed tracks, and writes them as the maps that ship with the package.

Run it on a stock TORCS whenever the survey changes, which a test notices.
"""

from racer.navigation.packed_maps import pack_maps
from racer.navigation.shipped_maps import SHIPPED_MAPS_FILE
from sim_bridge.torcs.stock_maps import stock_maps

if __name__ == "__main__":
    maps = stock_maps()
    size = SHIPPED_MAPS_FILE.write_bytes(pack_maps(maps))
    print(f"Wrote {len(maps)} maps to {SHIPPED_MAPS_FILE}: {size:,} bytes.")

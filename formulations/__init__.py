"""What each problem is to an exact solver: Pyomo models, the HiGHS driver, and bounds."""

"""The stand-in's parameters, with the values that PX4 v1.16 SITL starts with."""

Parameters = dict[str, float]

# An integer here is one of PX4's integer parameters.
_DEFAULTS: Parameters = {
    "BAT_CRIT_THR": 0.07,
    "BAT_EMERGEN_THR": 0.05,
    "BAT_LOW_THR": 0.15,
    "COM_DISARM_LAND": 2.0,
    "COM_DISARM_PRFLT": 10.0,
    "COM_DLL_EXCEPT": 0,
    "COM_DL_LOSS_T": 10,
    "COM_FAIL_ACT_T": 5.0,
    "COM_LOW_BAT_ACT": 3,
    "COM_OBL_RC_ACT": 0,
    "COM_OF_LOSS_T": 1.0,
    "COM_RCL_EXCEPT": 0,
    "COM_RC_IN_MODE": 1,
    "COM_RC_LOSS_T": 0.5,
    "COM_RC_OVERRIDE": 1,
    "COM_RC_STICK_OV": 30.0,
    "COM_SPOOLUP_TIME": 1.0,
    "EKF2_NOAID_TOUT": 5_000_000,
    "GF_ACTION": 2,
    "GF_MAX_HOR_DIST": 0.0,
    "GF_MAX_VER_DIST": 0.0,
    "MIS_TAKEOFF_ALT": 2.5,
    "MPC_ACC_HOR": 3.0,
    "MPC_LAND_CRWL": 0.3,
    "MPC_LAND_SPEED": 0.7,
    "MPC_TKO_RAMP_T": 3.0,
    "MPC_TKO_SPEED": 1.5,
    "MPC_VEL_MANUAL": 10.0,
    "MPC_XY_CRUISE": 5.0,
    "MPC_XY_VEL_MAX": 12.0,
    "MPC_Z_VEL_MAX_DN": 1.5,
    "MPC_Z_VEL_MAX_UP": 3.0,
    "NAV_ACC_RAD": 2.0,
    "NAV_DLL_ACT": 0,
    "NAV_RCL_ACT": 2,
    "RTL_DESCEND_ALT": 10.0,
    "RTL_LAND_DELAY": 0.0,
    "RTL_MIN_DIST": 10.0,
    "RTL_RETURN_ALT": 30.0,
    "RTL_TYPE": 0,
    "SIM_GPS_USED": 10,
    "SYS_AUTOSTART": 10040,
    "SYS_HITL": 0,
    "MAV_TYPE": 2,
    # These are only stored, for the agent's checks to read.
    "CBRK_SUPPLY_CHK": 0,
    "COM_FLT_TIME_MAX": -1,
    "COM_HOME_EN": 1,
    "COM_POS_FS_EPH": 5.0,
    "COM_THROW_EN": 0,
    "COM_WIND_MAX_ACT": 0,
    "GF_PREDICT": 0,
    "MAV_FWDEXTSP": 1,
    "MPC_JERK_AUTO": 4.0,
    "MPC_LAND_ALT1": 10.0,
    "MPC_TILTMAX_AIR": 45.0,
    "MPC_Z_V_AUTO_DN": 1.5,
    "MPC_Z_V_AUTO_UP": 3.0,
    "NAV_TRAFF_AVOID": 1,
    "RC_MAP_FLTMODE": 5,  # unlike SITL, it has a radio
    "RC_MAP_FLTM_BTN": 0,
    "RTL_PLD_MD": 0,
}


def defaults(speed: float = 1.0) -> Parameters:
    """Like PX4's start-up script, stretch the time-outs that slower peers have to meet."""
    stretched = {
        "COM_OF_LOSS_T": float(speed),
        "COM_RC_LOSS_T": float(speed),
        "COM_DL_LOSS_T": int(10 * speed),
    }
    return _DEFAULTS | (stretched if speed != 1 else {})

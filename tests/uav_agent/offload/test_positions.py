import os
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import wait_for
from uav_agent.errors import InputError
from uav_agent.offload import EarthPosition, Receiver, SitePosition
from uav_agent.offload.receivers import parse_gpsd, parse_nmea


def sentence(body):
    checksum = 0
    for byte in body:
        checksum ^= byte
    return b"$%b*%02X\r\n" % (body, checksum)


GGA = sentence(b"GNGGA,101500.00,4730.0000,N,00815.0000,E,1,09,0.9,420.0,M,47.0,M,,")
RMC = sentence(b"GPRMC,101501.00,A,3345.00,S,07030.00,W,0.1,,020127,,,A")


def test_nmea_gives_fixes_and_nothing_else():
    assert parse_nmea(b"\xb5b\x01" + GGA) == EarthPosition(47.5, 8.25)
    assert parse_nmea(RMC) == EarthPosition(-33.75, -70.5)
    assert parse_nmea(GGA.replace(b"4730", b"4731")) is None
    assert parse_nmea(sentence(b"GNGGA,101500.00,4730.0,N,00815.0,E,0,00,,,M,,M,,")) is None
    assert parse_nmea(sentence(b"GPRMC,101501.00,V,3345.00,S,07030.00,W,,,020127,,,N")) is None


@given(st.integers(0, 60), st.binary(max_size=4))
def test_damaged_lines_give_a_position_or_none(at, noise):
    for line, parse in [
        (sentence(GGA[1:at] + noise + GGA[at + 1 : -5]), parse_nmea),
        (b'{"class":"TPV","mode":3,"lat":4%b,"lon":8}' % noise, parse_gpsd),
    ]:
        assert isinstance(parse(line), EarthPosition | None)


def test_a_serial_receiver_is_followed():
    ours, theirs = os.openpty()
    receiver = Receiver.nmea(os.ttyname(theirs))
    assert receiver() is None
    os.write(ours, b"noise\r\n" + GGA)
    assert wait_for(receiver) == EarthPosition(47.5, 8.25)
    receiver.close()
    os.close(ours)
    os.close(theirs)


def test_gpsd_is_followed_through_its_restart():
    with socket.create_server(("127.0.0.1", 0)) as gpsd:
        receiver = Receiver.gpsd(f"127.0.0.1:{gpsd.getsockname()[1]}")
        for latitude in (47, 48):
            with gpsd.accept()[0] as client:
                assert client.recv(100).startswith(b'?WATCH={"enable":true,"json":true}')
                client.sendall(b'{"class":"TPV","mode":3,"lat":%d.0,"lon":8.0}\r\n' % latitude)
                client.sendall(b'{"class":"TPV","mode":1,"lat":1.0,"lon":1.0}\r\n')
                wait_for(lambda wanted=latitude: receiver() == EarthPosition(wanted, 8))
        receiver.close()


def test_impossible_positions_are_refused(tmp_path):
    for make in (
        lambda: SitePosition(float("nan"), 0),
        lambda: EarthPosition(121.5, 31.2),
        lambda: Receiver.nmea(str(tmp_path / "missing")),
    ):
        with pytest.raises(InputError):
            make()

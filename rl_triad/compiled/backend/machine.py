"""The processor, since some arithmetic rounds differently from one type to another."""

from llvmlite.binding import get_host_cpu_name


def processor() -> str:
    return str(get_host_cpu_name())

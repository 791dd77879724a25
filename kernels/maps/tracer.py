"""Gives each device the tracer of ray packets that suits it. The two give the same results."""

from gpubake.kernels.dsl import by_target
from gpubake.kernels.maps.packet_traversal import trace_together
from gpubake.kernels.maps.single_ray_traversal import trace_singly

trace_packet = by_target(cpu=trace_together, cuda=trace_singly)

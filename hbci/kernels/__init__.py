"""Compiled integration kernels. They see tables of numbers, never model names or PyTensor.

Each step `f` has an `f_pullback` that turns the adjoints of its outputs into adjoints of its
inputs. Adjoints are named `d_<name>` and, when passed in to be filled, are added to.
"""

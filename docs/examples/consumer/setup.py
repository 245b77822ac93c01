"""Cython finds cybytepool's declarations where it is installed. There is nothing to link."""

import os

from Cython.Build import cythonize
from setuptools import Extension, setup

language = os.environ.get("ADJACENCY_LANGUAGE", "c")  # or "c++"
setup(ext_modules=cythonize([Extension("adjacency", ["adjacency.pyx"], language=language)]))

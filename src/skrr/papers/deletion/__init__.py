"""Wang, Bo and Jiao (2006), "Sparse Kernel Ridge Regression Using Backward Deletion".

Algorithm 1, backward deletion     order.py, on factors.py; path.py keeps every size
Algorithm 2, leave-one-out error   leave_one_out.py, on copies.py
Algorithm 3, the whole fit         published.py
"""

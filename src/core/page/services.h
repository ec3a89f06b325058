/*-------------------------------------------------------------------------
 *
 * services.h
 *	  The table of services that a method is given
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SERVICES_H
#define SEQLOCAL_SERVICES_H

#include "sequenceam.h"

/* A feature that implements a service fills it in when the library loads. */
extern SequenceAmServices sl_services;

#endif /* SEQLOCAL_SERVICES_H */
